"""Keys and values of a broker's configuration, whatever the engine."""
