"""Which charts are worth reading? Review lists, their ledger, and the corrected estimate."""
