"""A small graph in the format of Cora."""

import io
import tarfile

CONTENT = "31\t0\t1\tTheory\n7\t1\t1\tCase_Based\n1002\t0\t0\tTheory\n5\t1\t0\tTheory\n"
CITES = "7\t31\n31\t7\n1002\t7\n"


def pack(path, content=CONTENT, cites=CITES, more=(), encoding="utf-8", mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        for name, text in [("cora/cora.content", content), ("cora/cora.cites", cites), *more]:
            if text is not None:
                member = tarfile.TarInfo(name)
                member.size = len(text.encode(encoding))
                archive.addfile(member, io.BytesIO(text.encode(encoding)))
    return path
