"""verify.py PACKAGE EXPORT KEY SCHEMAS

Checks a package as docs/formats.md describes it, and shares no code with Attestor.
KEY is the verifier key that signed the package, or any other that the log has had.
"""

import json
import re
import sys
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from jsonschema import Draft202012Validator
from pymerkle import InmemoryTree

DOCUMENTS = ["design", "execution", "coverage", "manifest"]


def require(holds, complaint):
    if not holds:
        sys.exit(complaint)


def digest(value):
    return sha256(rfc8785.dumps(value)).hexdigest()


def read(path):
    data = path.read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return re.sub("\r\n?", "\n", data.decode(encoding))


def validator(schemas, name):
    schema = json.loads(read(schemas / f"{name}.schema.json"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def validate(schema, value, name):
    for error in schema.iter_errors(value):
        sys.exit(f"{name} breaks its schema at {error.json_path}: {error.message}")


def signed_text(note, key, what):
    name, key_id, encoded = key.split("+", 2)
    public = b64decode(encoded)
    expected = sha256(name.encode() + b"\n" + public).digest()[:4]
    require(public[0] == 1 and expected.hex() == key_id, f"{key} is not a verifier key")
    text, _, signatures = note.rpartition("\n\n")
    text += "\n"
    for line in signatures.split("\n")[:-1]:
        dash, signer, encoded = line.split(" ")
        signature = b64decode(encoded)
        if (dash, signer, signature[:4]) == ("—", name, expected):
            try:
                Ed25519PublicKey.from_public_bytes(public[1:]).verify(signature[4:], text.encode())
            except InvalidSignature:
                break
            return text
    sys.exit(f"{what} is not signed by {key}")


def check_design(design):
    for node in design["nodes"]:
        if node["id"].startswith("requirement:"):
            content = {field: node[field] for field in ("id", "level", "text")}
            require(digest(content) == node["hash"], f"the hash of {node['id']} differs")
    root = digest(
        {
            "edges": design["edges"],
            "nodes": [{"hash": node["hash"], "id": node["id"]} for node in design["nodes"]],
            "requested": design["package"]["requested"],
            "revision": design["package"]["revision"],
        }
    )
    require(root == design["root"], "the design root differs")
    return root


def check_log(lines, checkpoint, key, deed_schema):
    """Returns the root at the checkpoint, and the key that the log had then."""
    size = int(checkpoint.split("\n")[1])
    require(size <= len(lines), "the export ends before the checkpoint")
    tree, rotations = InmemoryTree(algorithm="sha256"), []
    for index, line in enumerate(lines):
        leaf = json.loads(line)
        require(rfc8785.dumps(leaf) == line.encode(), f"leaf {index} is not canonical")
        require((leaf["version"], leaf["index"]) == (1, index), f"leaf {index} is out of place")
        if leaf["kind"] == "verdict":
            validate(deed_schema, leaf, f"leaf {index}")
        elif leaf["kind"] == "rotation":
            handover = signed_text(leaf["handover"], leaf["old"], f"the handover in leaf {index}")
            expected = f"attestor key handover v1\n{index}\n{leaf['new']}\n"
            require(handover == expected, f"leaf {index} holds another handover")
            rotations.append(leaf)
        tree.append_entry(line.encode())

    keys = [rotations[0]["old"] if rotations else key] + [leaf["new"] for leaf in rotations]
    require([leaf["old"] for leaf in rotations] == keys[:-1], "the chain of keys is broken")
    require(key in keys, "the log never had this key")
    signer = keys[sum(leaf["index"] < size for leaf in rotations)]
    root = b64encode(tree.get_root(size)).decode()
    expected = f"{signer.split('+')[0]}\n{size}\n{root}\n"
    require(signed_text(checkpoint, signer, "the checkpoint") == expected, "the Merkle root differs")
    return root, signer


def main(package, export, key, schemas):
    texts = {name: read(package / f"{name}.json") for name in DOCUMENTS}
    documents = {name: json.loads(text) for name, text in texts.items()}
    design, manifest = documents["design"], documents["manifest"]
    for name, document in documents.items():
        validate(validator(schemas, name), document, f"{name}.json")
        require(document["package"] == design["package"], f"{name}.json is of another package")

    root = check_design(design)
    stamp = re.sub("[-:]", "", manifest["time"][:19]) + "Z"
    snapshot = f"{stamp}-{digest({'members': manifest['members'], 'root': root})[:16]}"
    require(snapshot == design["package"]["snapshot"], "the snapshot id differs")

    # Not splitlines(), which also divides at characters that JCS leaves unescaped.
    lines = read(export / "deeds.jsonl").split("\n")[:-1]
    deed_schema = validator(schemas, "deed")
    merkle_root, signer = check_log(lines, manifest["checkpoint"], key, deed_schema)
    # Anyone can write a rotation to a key. Only that key's checkpoint shows that it took over.
    check_log(lines, read(export / "checkpoint"), key, deed_schema)

    sealed = signed_text(read(package / "seal"), signer, "the seal")
    expected = "attestor package v1\n" + "".join(
        f"{sha256(text.encode()).hexdigest()} {name}.json\n" for name, text in texts.items()
    )
    require(sealed == expected, "the seal is of other documents")
    print(root, merkle_root, "signed", sep="\n")


if __name__ == "__main__":
    require(len(sys.argv) == 5, __doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3].strip(), Path(sys.argv[4]))
