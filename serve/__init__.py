"""The HTTP service. Ray Serve's config files refer to it as `voirdire.serve.app:application`."""
