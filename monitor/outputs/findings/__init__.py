"""What there is to say of a model: its falls, who accounts for them, and how it is now."""
