"""Records a release as test data: a small home that it made, and a list of its interface. See docs/releases.md."""
