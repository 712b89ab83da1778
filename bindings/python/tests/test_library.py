"""What the conformance cases cannot say. It runs in the project that tests/conformance installs."""

import hashlib
import io
import json
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import attestor_core as core

FIXTURES = Path("fixtures")
KEY, CHECKPOINT, DEEDS, PROOF, LEAF = (
    (FIXTURES / name).read_text("utf-8")
    for name in ("key", "export/checkpoint", "export/deeds.jsonl", "0.proof", "0.leaf")
)
SIGNED = core.VerifiedLog(origin=KEY.split("+")[0], deeds=3, signer_checked=True)
[PACKAGE] = (FIXTURES / "package").iterdir()


def verify(deeds):
    return core.verify_export(core.Export(checkpoint=CHECKPOINT, deeds=deeds), key=KEY)


def files_below(folder):
    paths = (it for it in folder.rglob("*") if it.is_file())
    return {it.relative_to(folder).as_posix(): it.read_bytes() for it in paths}


class Library(unittest.TestCase):
    def test_it_names_the_committed_core(self):
        digest = hashlib.sha256(Path("core.wasm").read_bytes()).hexdigest()
        self.assertEqual(core.CORE_SHA256, digest)

    def test_deeds_come_as_text_or_as_a_file_and_from_any_thread(self):
        sources = [f"\ufeff{DEEDS}", io.BytesIO(DEEDS.encode()), *[DEEDS.encode()] * 30]
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(verify, sources)), [SIGNED] * len(sources))

    def test_deeds_may_be_cut_anywhere(self):
        for encoding in ("utf-8-sig", "utf-16"):
            self.assertEqual(verify(bytes([it]) for it in DEEDS.encode(encoding)), SIGNED)

    def test_a_stream_is_left_at_its_first_bad_line_and_its_own_error_is_passed_on(self):
        def broken(first):
            yield first.encode()
            raise ConnectionError

        with self.assertRaises(core.VerificationError) as caught:
            verify(broken("no deed\n"))
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).code, "altered")
        self.assertRaises(ConnectionError, verify, broken(DEEDS))

    def test_a_package_in_memory_is_judged_as_its_folder_is(self):
        case, log = FIXTURES / "case", FIXTURES / "export"
        report = core.verify_package(
            core.Package(name=PACKAGE.name, files=files_below(PACKAGE)),
            key=KEY,
            case=files_below(case),
            log=core.Export(checkpoint=CHECKPOINT, deeds=DEEDS),
        )
        self.assertEqual(report, core.verify_package(PACKAGE, key=KEY, case=case, log=log))

    def test_without_a_key_nothing_verifies_unless_the_caller_does_without(self):
        calls = [
            lambda **options: core.verify_export(FIXTURES / "export", **options),
            lambda **options: core.verify_proof(PROOF, LEAF, **options),
        ]
        for call in calls:
            with self.assertRaises(core.VerificationError) as caught:
                call()
            self.assertEqual(caught.exception.code, "signer_not_checked")
            self.assertEqual(call(unsigned=True), replace(SIGNED, signer_checked=False))

        def seal(**options):
            checks = core.verify_package(PACKAGE, **options).checks
            return next(it.status for it in checks if it.name == "seal")

        self.assertEqual([seal(), seal(unsigned=True)], ["not_judged", "not_made"])

    def test_bad_input_is_refused_and_the_next_call_works(self):
        misuses = [
            (lambda: core.decide("", "L1"), "must be a list"),
            (lambda: core.decide([None], "L1"), "a reason must be"),
            (lambda: core.decide([{"level": "L1", "class": "Violation"}], "L1"), "class must be"),
            (lambda: core.decide([], None), "required level must be one of"),
            (lambda: core.effect_of(outcome="success", confirmed="false"), "true or false"),
            (lambda: core.verify_export(None), "or a folder's path"),
            (lambda: core.verify_export("nowhere"), "nowhere"),
            (lambda: core.verify_export(FIXTURES / "key"), "not a folder"),
            (lambda: core.verify_export(FIXTURES / "export", key=FIXTURES / "key"), "str or bytes"),
            (lambda: verify(None), "the deeds must be"),
            (lambda: verify(io.StringIO(DEEDS)), "each piece"),
            (lambda: core.verify_proof(PROOF, "\ud800"), "neither UTF-8 nor UTF-16"),
            (lambda: core.verify_proof(PROOF, json.loads(LEAF)), "the deed must be"),
            (lambda: core.verify_package(FIXTURES / "export"), "is not a package"),
            (lambda: core.verify_package(PACKAGE, case=[]), "the case must be"),
        ]
        for misuse, message in misuses:
            with self.subTest(message):
                self.assertRaisesRegex(core.InputError, message, misuse)
                self.assertEqual(core.verify_proof(PROOF, LEAF, key=KEY), SIGNED)


if __name__ == "__main__":
    unittest.main()
