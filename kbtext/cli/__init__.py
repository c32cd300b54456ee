"""Code that the commands share: flags, the console and output formats."""
