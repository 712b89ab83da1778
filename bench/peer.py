"""Prints the seconds that obsigna takes to sign and store a record, then to verify one."""

import sys
import time

import obsigna

RECORDS = 2000

keys = obsigna.generate_key_pair()
store = obsigna.open_store(sys.argv[1])
chain: list[obsigna.AgentReceipt] = []
previous: str | None = None

started = time.perf_counter()
for sequence in range(1, RECORDS + 1):
    fields = obsigna.CreateReceiptInput(
        issuer=obsigna.Issuer(id="did:agent:support-bot"),
        principal=obsigna.Principal(id="did:user:operator"),
        action=obsigna.ActionInput(type="filesystem.file.create", risk_level="low"),
        outcome=obsigna.Outcome(status="success"),
        chain=obsigna.Chain(sequence=sequence, previous_receipt_hash=previous, chain_id="bench"),
    )
    unsigned = obsigna.create_receipt(fields)
    receipt = obsigna.sign_receipt(unsigned, keys.private_key, "did:agent:support-bot#1")
    previous = obsigna.hash_receipt(receipt)
    store.insert(receipt, previous)
    chain.append(receipt)
stored = time.perf_counter()
result = obsigna.verify_chain(chain, keys.public_key)
verified = time.perf_counter()

if not result.valid:
    sys.exit("the peer's chain does not verify")
print((stored - started) / RECORDS, (verified - stored) / RECORDS)
