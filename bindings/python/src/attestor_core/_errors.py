class InputError(ValueError):
    """The input cannot be read at all, so nothing was judged."""


class VerificationError(Exception):
    """An export or a proof does not verify.

    `code` is `malformed`, `unknown_signer`, `bad_signature`, `signer_not_checked`, `altered` or
    `shorter`. More may come.
    """

    def __init__(self, code: str, message: str) -> None:
        # Both go into `args`, so that the error can be pickled between processes.
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])
