"""Commands that choose inputs."""
