# Lets the adopted outputs cut metrics and traces.

# Compiles one source of a library that Fluent Bit bundles with `header` before all else.
function(_flb_output_split_include_first library file header)
  get_target_property(sources ${library}-static SOURCE_DIR)
  set_property(SOURCE "${sources}/${file}" TARGET_DIRECTORY ${library}-static
    APPEND PROPERTY COMPILE_OPTIONS "-include${header}" -DFLB_SPLIT_LIBRARY_${library})
endfunction()

function(flb_output_split_add_signals)
  set(dir "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/signals")
  flb_output_split_add_sources("${dir}/codec.c" "${dir}/search.c" "${dir}/signals.c")
  flb_output_split_redirect(flb_engine_dispatch.c flb_output_task_flush=flb_split_output_task_flush)

  _flb_output_split_include_first(cmetrics cmt_encode_prometheus_remote_write.c "${dir}/stale.h")
  _flb_output_split_include_first(cmetrics cmt_encode_prometheus_remote_write.c "${dir}/walks.h")
  _flb_output_split_include_first(cmetrics cmt_encode_opentelemetry.c "${dir}/walks.h")
  _flb_output_split_include_first(cmetrics cmt_encode_influx.c "${dir}/growth.h")
  _flb_output_split_include_first(cmetrics cmt_decode_msgpack.c "${dir}/keys.h")
  _flb_output_split_include_first(ctraces ctr_decode_msgpack.c "${dir}/keys.h")

  # From Fluent Bit v5.0, a series' array of samples grows as needed.
  get_target_property(cmetrics cmetrics-static SOURCE_DIR)
  file(STRINGS "${cmetrics}/cmt_encode_prometheus_remote_write.c" growth
    REGEX "entries_set >= time_series->samples_capacity")
  if(growth)
    target_compile_definitions(cmetrics-static PRIVATE FLB_SPLIT_SAMPLES_GROW)
  endif()

  if("influxdb" IN_LIST ARGN)
    get_target_property(influxdb flb-plugin-out_influxdb SOURCE_DIR)
    target_include_directories(flb-plugin-out_influxdb PRIVATE "${influxdb}")
    set_property(SOURCE "${influxdb}/influxdb.c" TARGET_DIRECTORY flb-plugin-out_influxdb
      APPEND PROPERTY COMPILE_DEFINITIONS FLB_SPLIT_INFLUXDB_FORMATTER)
    # Its body goes straight to the HTTP client, so it would compress an empty one.
    flb_output_split_require_hooks(flb-plugin-out_influxdb ""
      flb_split_hook_lines_client "!flb_split_hook_[a-z]+_compress")
  endif()
endfunction()
