"""The exported forms of the plugins that train with torch. No module here imports torch."""
