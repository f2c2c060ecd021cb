#!/usr/bin/env bash
# Installs the peers and builds the corpus under $DJ_BENCH (default ~/.cache/dj-sql-bench).
# Takes about ten minutes and 15 GB the first time; finished parts are kept.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
home=${DJ_BENCH:-$HOME/.cache/dj-sql-bench}
mkdir -p "$home"
command -v uv >/dev/null || python3 -m pip install -q uv

install() {
  local venv=$home/$1
  shift
  [[ -e $venv/ready ]] && return
  uv venv -q --clear --python 3.11 "$venv"
  uv pip install -q --compile-bytecode --python "$venv/bin/python" "$@"
  touch "$venv/ready"
}

install data-juicer py-data-juicer==1.6.1 datasets==4.8.5 'huggingface_hub<1' 'pandas<3' \
  torch==2.8.0 torchvision transformers==4.57.1 accelerate ftfy==6.3.1 selectolax sentencepiece \
  scipy fasttext-predict opencc==1.1.9 simhash-pybind nltk matplotlib wordcloud imagededup \
  opencv-python-headless av==13.1.0 'ray[default]' bitarray openai tiktoken sentence-transformers==5.1.2
install others daft==0.7.26 duckdb==2.0.1 datatrove==0.10.1 \
  spacy nltk regex tokenizers xxhash orjson pyarrow pillow

if [[ ! -e $home/corpus/manifest.json ]]; then
  apt-get update -qq
  "$home/others/bin/python" "$here/make_corpus.py" "$home/corpus" --cache "$home/packages"
fi
