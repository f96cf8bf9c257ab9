# Gives the adopted outputs our encoders in place of the host's.

function(flb_output_split_add_encoder)
  flb_output_split_add_sources("${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/encode/encoder.c")
endfunction()
