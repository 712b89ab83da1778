"""Serves localstripe on loopback, holding one payment of 1000 cents, until standard input ends.

Prints the URL and the payment's id. localstripe's own command binds every interface and
saves to a fixed file.
"""

import asyncio
import sys

from aiohttp import web
from localstripe import resources, server


async def main():
    resources.Store.dump_to_disk = lambda _: None
    payment = resources.PaymentIntent._api_create(
        amount=1000, currency="usd", payment_method="pm_card_visa", confirm=True
    )
    runner = web.AppRunner(server.app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]} {payment.id}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


asyncio.run(main())
