"""What a pass knows of each broker, and the questions that planning and operations both ask of it."""
