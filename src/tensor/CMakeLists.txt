glassine_layer(tensor LINKS glassine_support)
