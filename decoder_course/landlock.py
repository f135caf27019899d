"""Run a program in a sandbox that needs no privileges: `python landlock.py RULES PROGRAM...`.

Landlock confines files. A seccomp filter covers the rest: sockets, signals, and files' attributes.
The numbers are from Linux's landlock.h, seccomp.h, filter.h, audit.h, prctl.h and unistd.h.
"""

import ctypes
import errno
import json
import os
import platform
import stat
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
OLDEST_VERSION = 3  # Linux 6.2. Before it, Landlock lets a program empty any file.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE = 1, 2, 4, 8, 1 << 14
RIGHTS = {"list": READ_DIR, "read": EXECUTE | READ_FILE | READ_DIR, "write": (1 << 15) - 1}

# For each processor: its name in seccomp, the number of `capset`, the calls that are refused
# (socket, io_uring_setup, the kinds of kill), and those that do nothing (of chmod, chown, utime
# and xattr). The last succeed, so that `shutil.copy` works.
# fmt: off
PROCESSORS = {
    "x86_64": (0xC000003E, 126, [41, 425, 62, 129, 200, 234, 297, 424],
               [*range(90, 95), 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280]),
    "aarch64": (0xC00000B7, 91, [198, 425, 129, 130, 131, 138, 240, 424],
                [5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88]),
}
# fmt: on
FIRST_UNKNOWN = 447  # newer calls, such as fchmodat2, are said not to exist
LOAD, IF_EQUAL, IF_AT_LEAST, RETURN, ALLOW, FAIL = 0x20, 0x15, 0x35, 0x06, 0x7FFF0000, 0x50000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38


def call(function: str, *arguments: int | bytes) -> int:
    values = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    if (result := getattr(ctypes.CDLL(None, use_errno=True), function)(*values)) < 0:
        sys.exit(f"this kernel refuses it: {os.strerror(ctypes.get_errno())}")
    return result


def confine_files(rules: dict[str, list[str]]) -> None:
    if call("syscall", CREATE_RULESET, 0, 0, 1) < OLDEST_VERSION:
        sys.exit("it needs Linux 6.2 or newer")
    ruleset = call("syscall", CREATE_RULESET, struct.pack("Q", RIGHTS["write"]), 8, 0)
    for kind, paths in rules.items():
        for path in paths:
            file, rights = os.open(path, os.O_PATH), RIGHTS[kind]
            if not stat.S_ISDIR(os.fstat(file).st_mode):
                rights &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
            call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, file), 0)
    call("syscall", RESTRICT_SELF, ruleset, 0)


def confine_calls() -> None:
    processor, capset, refused, ignored = PROCESSORS[platform.machine()]
    call("syscall", capset, struct.pack("Ii", 0x20080522, 0), bytes(24))  # root loses its powers
    # Each instruction: what to do, how many to skip if so and if not, and a number.
    program = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, processor), (RETURN, 0, 0, FAIL | errno.ENOSYS)]
    program += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, FIRST_UNKNOWN), program[-1]]
    for numbers, answer in ((refused, FAIL | errno.EPERM), (ignored, FAIL)):
        for number in numbers:
            program += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, answer)]
    program.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    call("prctl", PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


if __name__ == "__main__":
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    confine_files(json.loads(sys.argv[1]))
    confine_calls()
    os.execv(sys.argv[2], sys.argv[2:])
