# Completes rehome's commands and options. Any other word is left to Bash, which offers file names.
# shellcheck shell=bash

# What may follow each command. An option that takes a value ends in "=".
declare -gA _rehome_words=(
  # @WORDS@
)

_rehome() {
  local path=rehome word everywhere="--help" takes_value='' wanted=${COMP_WORDS[COMP_CWORD]} offered=()
  for word in ${_rehome_words[rehome]}; do
    [[ $word != --* ]] || everywhere+=" $word"
  done
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ $takes_value ]]; then
      [[ $word == = ]] || takes_value=''
    elif [[ " $everywhere ${_rehome_words[$path]} " == *" $word= "* ]]; then
      takes_value=yes
    elif [[ $word != -* && " ${_rehome_words[$path]} " == *" $word "* ]]; then
      path+=" $word"
    fi
  done
  COMPREPLY=()
  [[ ! $takes_value ]] || return 0
  [[ $path != rehome ]] || everywhere="--help --version"
  for word in ${_rehome_words[$path]} $everywhere; do
    [[ $word == "$wanted"* && ($word != -* || $wanted == -*) ]] && offered+=("${word%=}")
  done
  COMPREPLY=("${offered[@]}")
}

complete -o default -F _rehome rehome
