"""The heads that propose candidate phrases: spans, combinations and topics."""
