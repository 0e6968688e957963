"""The plugin system: hooks, protocols, capabilities and the registry that finds plugins."""
