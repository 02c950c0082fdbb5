"""Write the rule files."""

from .files import DIRECTORY, rule_files

for name, text in rule_files().items():
    (DIRECTORY / name).write_text(text, encoding="utf-8")
    print(DIRECTORY / name)
