"""Has release 0.1.0 reject the events on standard input, one a line and a batch, into the database named."""

import sys

from tests.support.rig import Rig

rig = Rig(sys.argv[1])
for line in sys.stdin.buffer:
    rig.send([line])
rig.database.close()
