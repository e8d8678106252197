"""Networks and power flow. They know nothing of learning."""
