#error "The link does not need this source."
