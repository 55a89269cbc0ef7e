# Builds the wheel and a bundle for each system when a version is tagged, and drafts a release of them.
# This workflow has never run, and the macOS and Windows bundles are untested and unsigned.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python packaging/run.py wheel --all
      - run: .venv/bin/python -m hatchling build
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*

  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux, pack: "cp -r ../packaging/linux ../packaging/icons cryomend/ && tar -czf cryomend-linux.tar.gz cryomend" }
          - { os: macos-14, name: macos, pack: "ditto -c -k --keepParent cryomend.app cryomend-macos.zip" }
          - { os: windows-2022, name: windows, pack: "7z a cryomend-windows.zip cryomend" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.name == 'linux'
        run: sudo apt-get update && xargs sudo apt-get install -y < packaging/debian-packages.txt
      - run: python packaging/run.py bundle
      - run: dist/cryomend/cryomend demo --out demo --effort quick
      - run: ${{ matrix.pack }}
        working-directory: dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/cryomend-${{ matrix.name }}.*

  draft:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [wheel, bundle]
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" --title "$GITHUB_REF_NAME" ./*
        env:
          GH_TOKEN: ${{ github.token }}
