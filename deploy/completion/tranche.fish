function __tranche_words
    set -l typed (commandline --current-token --cut-at-cursor)
    tranche --complete (commandline --tokenize --cut-at-cursor --current-process)[2..] "$typed"
end
complete --command tranche --condition '__tranche_words | string length --quiet' --no-files --arguments '(__tranche_words)'
