# The hooks use the tools that `./run test` installs in .venv. Enable them with `.venv/bin/pre-commit install`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude
        language: unsupported
        types: [python]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: unsupported
        types: [python]
        require_serial: true
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: unsupported
        files: \.py$|^pyproject\.toml$
        pass_filenames: false
      - id: import-rules
        name: import rules
        entry: .venv/bin/lint-imports
        language: unsupported
        files: \.py$|^pyproject\.toml$
        pass_filenames: false
