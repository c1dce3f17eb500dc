"""What each design trains: its networks, losses and phases."""
