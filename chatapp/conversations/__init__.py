"""What people do to a conversation: send, decide, edit, stop and delete. Each is one transaction."""
