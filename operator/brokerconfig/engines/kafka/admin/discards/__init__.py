"""Which changes let Kafka delete records, and how many they would delete."""
