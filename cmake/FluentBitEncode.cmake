# Gives the adopted outputs our encoders in place of the host's.

function(flb_output_split_add_encoder)
  set(dir "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/encode")
  flb_output_split_add_sources(
    "${dir}/calendar.c" "${dir}/encoder.c" "${dir}/functions.c" "${dir}/print.c")

  set(count flb_mp_count)
  if(FLB_VERSION_MAJOR GREATER_EQUAL 5)
    set(count flb_mp_count_log_records)
  endif()
  foreach(file flb_input_log.c flb_filter.c)
    flb_output_split_redirect(${file} ${count}=flb_split_count_records)
  endforeach()

  # Some start a buffer for each record, and glibc keeps blocks of up to this size at hand.
  foreach(name IN LISTS ARGN)
    target_compile_definitions(flb-plugin-out_${name} PRIVATE MSGPACK_SBUFFER_INIT_SIZE=1024)
  endforeach()
endfunction()
