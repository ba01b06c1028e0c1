"""A Workspace held in dictionaries, for testing agents without git."""

import difflib
import hashlib

from knockout.schemas.recipe import Revision


class MemoryWorkspace:
    def __init__(self, files):
        self.blobs, self.trees = {}, {}
        self.root = self._keep({path: _bytes(content) for path, content in files.items()})

    def files(self, revision):
        return self.trees[revision.commit]

    def commit(self, parent, edits, message):
        merged = {**self.files(parent), **edits}
        return self._keep({path: content for path, content in merged.items() if content is not None})

    def diff(self, old, new):
        before, after = self.files(old), self.files(new)
        lines = []
        for path in sorted({*before, *after}):
            sides = [tree.get(path, b"").splitlines(keepends=True) for tree in (before, after)]
            lines += difflib.diff_bytes(
                difflib.unified_diff, *sides, f"a/{path}".encode(), f"b/{path}".encode()
            )
        return b"".join(lines)

    def load(self, blob):
        return self.blobs[blob]

    def store(self, content):
        blob = hashlib.sha256(content).hexdigest()
        self.blobs[blob] = content
        return blob

    def _keep(self, tree):
        commit = hashlib.sha1(repr(sorted(tree.items())).encode()).hexdigest()
        self.trees[commit] = tree
        return Revision(commit, ())


def _bytes(content):
    return content.encode() if isinstance(content, str) else content
