"""POST /keyphrases/file. A separate process reads and writes each upload."""
