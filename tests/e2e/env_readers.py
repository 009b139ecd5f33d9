"""The real readers of env files. Each gives the variables that a program would get from the file."""
import ctypes
import glob
import itertools
import os
import subprocess

import dotenv


def shell(path):
    def environment(script):
        done = subprocess.run(["/bin/sh", "-ac", f"{script}; exec /usr/bin/env -0", path], env={}, check=True,
                              capture_output=True)
        return dict(each.split("=", 1) for each in done.stdout.decode().split("\0")[:-1])

    own = environment(":")
    return {name: value for name, value in environment('. "$0"').items() if name not in own}


def systemd(path):
    """Calls the two functions with which the manager reads an EnvironmentFile=. Its environment.d generator
    has the same parser, but also expands variables."""
    library = ctypes.CDLL(glob.glob("/usr/lib/*/systemd/libsystemd-shared-*.so")[0])
    strings = ctypes.POINTER(ctypes.c_char_p)
    loaded = strings()
    assert library.load_env_file(None, os.fsencode(path), ctypes.byref(loaded)) >= 0
    library.strv_env_clean_with_callback.restype = strings
    valid = library.strv_env_clean_with_callback(loaded, None, None)
    return dict(each.decode().split("=", 1) for each in itertools.takewhile(bool, valid or ()))


def python_dotenv(path):
    return {name: value for name, value in dotenv.dotenv_values(path).items() if value is not None}


READERS = {"shell": shell, "systemd": systemd, "dotenv": python_dotenv}
