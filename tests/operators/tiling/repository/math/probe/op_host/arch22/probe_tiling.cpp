#error "This source is for another chip."
