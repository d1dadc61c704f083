# Fuzzes every night, going on from the last night's corpus. See docs/fuzzing.md.
name: fuzz

on:
  schedule:
    - cron: '17 2 * * *'
  workflow_dispatch:

permissions:
  contents: read

concurrency: fuzz

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - run: scripts/quickstart fuzz
      - uses: actions/cache/restore@v4
        with:
          path: findings
          key: findings-${{ github.run_id }}
          restore-keys: findings-
      - run: make -j"$(nproc)" fuzz DURATION=14400 FINDINGS=findings
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: findings
          key: findings-${{ github.run_id }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: open-findings
          path: findings/open
      - run: make -j"$(nproc)" fuzz-coverage FINDINGS=findings

  faults:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - run: scripts/quickstart fuzz
      - run: make -j"$(nproc)" fuzz-faults
