"""Names the types of 500 files of Python's library, with Magika."""

import json
import sysconfig
from pathlib import Path

from magika import Magika

library = Path(sysconfig.get_path("stdlib"))
files = sorted(
    file for file in library.glob("[a-r]*/**/*") if file.is_file() and file.suffix != ".pyc"
)
results = Magika().identify_paths(files[:500])
print(json.dumps([[str(result.output.label), result.score] for result in results]))
