"""The readers of operator configs. Each gives `Spec`s, which say what was written and no more."""

CONFIG_SUFFIXES = (".toml", ".config", ".json", ".conf", ".cfg")
