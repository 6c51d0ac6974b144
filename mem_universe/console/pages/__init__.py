"""One module for each group of pages. A page takes a `Visit`, runs in a worker thread, and may raise `MemError`."""
