"""ConvResNets whose filters slide along a signal or over a grid."""
