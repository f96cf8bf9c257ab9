# Adds the gcloud_pubsub output and input to Fluent Bit. Included by FluentBit.cmake.

set(FLB_OUTPUT_SPLIT_ENGINE_HOOKS flb_pubsub)

# Lets the input follow the lines that the multiline filter holds; see pubsub_multiline.c.
function(flb_output_split_watch_multiline source)
  set(filter flb-plugin-filter_multiline)
  get_target_property(plugin ${filter} SOURCE_DIR)
  flb_output_split_add_sources("${source}")
  set_property(SOURCE "${source}" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY INCLUDE_DIRECTORIES "${plugin}" "${FLB_OUTPUT_SPLIT_ROOT}/pubsub/include")

  set(hooks
    flb_ml_stream_create=flb_pubsub_ml_stream_create
    flb_ml_append_event=flb_pubsub_ml_append_event
    flb_log_event_encoder_claim_internal_buffer_ownership=flb_pubsub_ml_return
    ml_split_message_packer_write=flb_pubsub_packer_write
    ml_split_message_packer_complete=flb_pubsub_packer_complete
    ml_split_message_packer_destroy=flb_pubsub_packer_destroy
    ml_append_complete_record=flb_pubsub_packer_append)
  set_property(SOURCE "${plugin}/ml.c" TARGET_DIRECTORY ${filter}
    APPEND PROPERTY COMPILE_DEFINITIONS ${hooks})
  list(TRANSFORM hooks REPLACE ".*=" "")
  flb_output_split_require_hooks(${filter} "" ${hooks})
endfunction()

# Lets the input follow its records through Fluent Bit; see pubsub_watch.c.
function(flb_output_split_watch_chunks dir)
  flb_output_split_redirect(flb_input_chunk.c flb_filter_do=flb_pubsub_filter_do
    flb_routes_mask_clear_bit=flb_pubsub_routes_mask_clear_bit)
  set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/flb_engine.c" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_OPTIONS "-include${dir}/pubsub_engine.h")
  flb_output_split_require_hooks(fluent-bit-static flb_engine.c flb_pubsub_task_result)

  # Fluent Bit already calls the store in place of these, so the store is made to call us.
  set(store "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/store")
  set_property(SOURCE "${store}/backlog.c" "${store}/shutdown.c" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_DEFINITIONS flb_task_create=flb_pubsub_task_create
    cio_chunk_close=flb_pubsub_chunk_close flb_task_running_count=flb_pubsub_task_running_count)
  flb_output_split_require_hooks(fluent-bit-static backlog.c
    flb_pubsub_task_create flb_pubsub_chunk_close)
  flb_output_split_require_hooks(fluent-bit-static shutdown.c flb_pubsub_task_running_count)

  if(NOT TARGET flb-plugin-in_emitter)
    return()
  endif()
  set_property(SOURCE "${dir}/pubsub_watch.c" TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY COMPILE_DEFINITIONS FLB_PUBSUB_HAVE_EMITTER)
  target_compile_definitions(flb-plugin-in_emitter
    PRIVATE flb_input_log_append=flb_pubsub_emitter_append)
  flb_output_split_require_hooks(flb-plugin-in_emitter "" flb_pubsub_emitter_append)
  foreach(filter flb-plugin-filter_rewrite_tag flb-plugin-filter_multiline)
    if(TARGET ${filter})
      target_compile_definitions(${filter}
        PRIVATE in_emitter_add_record=flb_pubsub_emitter_add_record)
      flb_output_split_require_hooks(${filter} "" flb_pubsub_emitter_add_record)
    endif()
  endforeach()
  if(TARGET flb-plugin-filter_multiline)
    flb_output_split_watch_multiline("${dir}/pubsub_multiline.c")
  endif()
endfunction()

function(flb_output_split_add_pubsub)
  flb_output_split_cargo_library(flb-pubsub PACKAGE flb-pubsub TYPE STATIC)

  set(dir "${FLB_OUTPUT_SPLIT_ROOT}/fluent-bit/gcloud_pubsub")
  set(sources
    "${dir}/in_gcloud_pubsub.c"
    "${dir}/out_gcloud_pubsub.c"
    "${dir}/pubsub_link.c"
    "${dir}/pubsub_metrics.c"
    "${dir}/pubsub_register.c"
    "${dir}/pubsub_retry.c"
    "${dir}/pubsub_watch.c"
    "${dir}/pubsub_worker.c")
  flb_output_split_add_sources(${sources})
  set_property(SOURCE ${sources} TARGET_DIRECTORY fluent-bit-static
    APPEND PROPERTY INCLUDE_DIRECTORIES "${FLB_OUTPUT_SPLIT_ROOT}/pubsub/include")

  foreach(target fluent-bit-static fluent-bit-shared)
    if(TARGET ${target})
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES flb-pubsub)
    endif()
  endforeach()
  set_property(TARGET fluent-bit-static APPEND PROPERTY INTERFACE_LINK_LIBRARIES flb-pubsub)

  flb_output_split_redirect(flb_lib.c flb_config_init=flb_pubsub_config_init)
  flb_output_split_redirect(flb_config.c flb_output_set_property=flb_pubsub_output_set_property)
  flb_output_split_watch_chunks("${dir}")
endfunction()
