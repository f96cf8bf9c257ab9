# Gives the adopted outputs our encoders in place of the host's.

include(CheckCCompilerFlag)

function(flb_output_split_add_encoder)
  set(dir "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/encode")
  flb_output_split_add_sources(
    "${dir}/calendar.c" "${dir}/encoder.c" "${dir}/functions.c" "${dir}/print.c"
    "${dir}/spares.c")

  set(count flb_mp_count)
  if(FLB_VERSION_MAJOR GREATER_EQUAL 5)
    set(count flb_mp_count_log_records)
  endif()
  foreach(file flb_input_log.c flb_filter.c)
    flb_output_split_redirect(${file} ${count}=flb_split_count_records)
  endforeach()

  if("opentelemetry" IN_LIST ARGN)
    get_target_property(plugin flb-plugin-out_opentelemetry SOURCE_DIR)
    flb_output_split_add_sources("${dir}/otlp.c")
    set_source_files_properties("${dir}/encoder.c" "${dir}/otlp.c" TARGET_DIRECTORY fluent-bit-static
      PROPERTIES INCLUDE_DIRECTORIES "${plugin}" COMPILE_DEFINITIONS FLB_SPLIT_HAVE_OTLP)
    set_property(SOURCE "${plugin}/opentelemetry_logs.c"
      TARGET_DIRECTORY flb-plugin-out_opentelemetry APPEND PROPERTY COMPILE_DEFINITIONS
      msgpack_object_to_otlp_any_value=flb_split_hook_any_value
      msgpack_kv_to_otlp_any_value=flb_split_hook_key_value)
  endif()

  if("stackdriver" IN_LIST ARGN)
    get_target_property(plugin flb-plugin-out_stackdriver SOURCE_DIR)
    target_include_directories(flb-plugin-out_stackdriver PRIVATE "${plugin}")
    set_property(SOURCE "${plugin}/stackdriver_helper.c" TARGET_DIRECTORY flb-plugin-out_stackdriver
      APPEND PROPERTY COMPILE_DEFINITIONS FLB_SPLIT_STACKDRIVER_HELPER)
  endif()

  # Some start a buffer for each record, and glibc keeps blocks of up to this size at hand.
  set(small_buffers MSGPACK_SBUFFER_INIT_SIZE=1024)
  # Some copy each key to an array, for which GCC picks an x86 instruction that is slow to start.
  set(short_copies -mstringop-strategy=libcall)
  check_c_compiler_flag(${short_copies} FLB_OUTPUT_SPLIT_HAVE_SHORT_COPIES)
  foreach(name IN LISTS ARGN)
    target_compile_definitions(flb-plugin-out_${name} PRIVATE ${small_buffers})
    if(FLB_OUTPUT_SPLIT_HAVE_SHORT_COPIES)
      target_compile_options(flb-plugin-out_${name} PRIVATE ${short_copies})
    endif()
  endforeach()
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/flb_mp.c" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_DEFINITIONS ${small_buffers})
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/flb_mp.c" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_OPTIONS "-include${dir}/repack.h")
  flb_output_split_require_hooks(fluent-bit-static flb_mp.c flb_output_split_glue_pack_object)
endfunction()
