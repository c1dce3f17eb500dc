"""The guided design: CatSeq with heads that propose candidate phrases."""
