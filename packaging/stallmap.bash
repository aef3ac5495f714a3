# Completes from the command's own help, so it follows new commands and options.
_stallmap() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words= i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        fi
    done
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif [[ $current == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -o -- '--[a-z][a-z0-9_-]*' | sort -u)
    elif [[ $previous =~ ^--(by|format|method|only)$ ]]; then
        # The refusal of an empty value lists the good ones.
        words=$("$1" "${COMP_WORDS[1]}" "$previous=" 2>&1 | sed -n 's/.* takes \(.*\), not .*/\1/; T; s/,\| or / /gp')
    elif [[ $previous == ibs ]]; then
        words="record decode"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _stallmap stallmap
