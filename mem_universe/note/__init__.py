"""A note as text: its path, encoding, frontmatter, links, diffs, merges and secrets. Nothing here reads a disk."""
