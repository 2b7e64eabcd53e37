"""The playground's Python, which runs in a web worker.

The page sends requests to a `session`. That runs code or grades it, sends `output` back as it goes,
and keeps its `files` in step with the page's. The other packages in this folder stand in for those
that a browser cannot install.
"""
