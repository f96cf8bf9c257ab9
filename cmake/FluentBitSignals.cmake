# Lets the adopted outputs cut metrics and traces.

function(flb_output_split_add_signals)
  set(dir "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/signals")
  flb_output_split_add_sources("${dir}/codec.c" "${dir}/signals.c")
  flb_output_split_redirect(flb_engine_dispatch.c flb_output_task_flush=flb_split_output_task_flush)

  get_target_property(cmetrics cmetrics-static SOURCE_DIR)
  set_property(SOURCE "${cmetrics}/cmt_encode_prometheus_remote_write.c"
    TARGET_DIRECTORY cmetrics-static APPEND PROPERTY COMPILE_OPTIONS "-include${dir}/stale.h")
  set_property(SOURCE "${cmetrics}/cmt_encode_opentelemetry.c"
    TARGET_DIRECTORY cmetrics-static APPEND PROPERTY COMPILE_OPTIONS "-include${dir}/lookup.h")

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
