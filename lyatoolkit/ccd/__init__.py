"""Images of one bundle of fibres in a DESI-like camera, their extraction, and the error that it leaves in P1D."""
