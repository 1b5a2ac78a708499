"""The plugin host: finds components, and resolves what users type into one with its parameters."""
