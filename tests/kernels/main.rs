//! Every primitive kernel against a plain twin, on seeded random shapes, layouts and values, on every device.

mod convolution;
mod functions;
#[cfg(feature = "gpu")]
mod gpu;
mod indexing;
mod linalg;
mod map;
mod matmul;
mod pooling;
mod reduce;
mod rows;
mod support;

#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

/// Makes a test on each device from each case, an `async fn(&mut Rig)`. The GPU runs it with each of its tunings.
macro_rules! cases {
    (@gpu $hardware:ident, $software:ident, $($cases:tt)+) => {
        #[cfg(feature = "gpu")]
        cases!(@on $hardware, crate::gpu::rig(gradlens::backend::gpu::Tuning::Hardware), $($cases)+);
        #[cfg(feature = "gpu")]
        cases!(@on $software, crate::gpu::rig(gradlens::backend::gpu::Tuning::Software), $($cases)+);
    };
    (@on $name:ident, $rig:expr, $($module:ident: $($case:ident),+;)+) => {
        mod $name {
            $($(
                #[cfg_attr(target_arch = "wasm32", wasm_bindgen_test::wasm_bindgen_test)]
                #[cfg_attr(not(target_arch = "wasm32"), pollster::test)]
                async fn $case() {
                    crate::$module::$case(&mut $rig.await).await;
                }
            )+)+
        }
    };
    ($($cases:tt)+) => {
        cases!(@on cpu, crate::support::Rig::new(gradlens::layout::Device::Cpu), $($cases)+);
        cases!(@gpu gpu_hardware, gpu_software, $($cases)+);
    };
}

cases! {
    map: copies, random_expressions, long_expressions, writes_in_place, failed_requirements;
    functions: unary_functions, binary_functions, shared_exponents, casts;
    reduce: reductions, reductions_of_expressions, long_reductions, long_sums_stay_accurate;
    rows: scans, softmax, argsort, random_numbers;
    matmul: products, large_products, long_products_stay_accurate;
    convolution: any_window, depthwise, large_layers, three_by_three, reused_weights;
    pooling: max_pool_and_unpool;
    indexing: gather_and_scatter_add, indices_out_of_range;
    linalg: lu, solve_triangular, cholesky;
}

cases! {
    @gpu gpu_only_hardware, gpu_only_software,
    gpu: matmul_tiles, convolution_tiles;
    gpu: more_buffers_than_bindings, more_workgroups_than_a_dim_holds, long_rows, long_scatter_adds;
    gpu: infinite_masks, extreme_arguments, updates_in_place_share_dispatches;
    gpu: one_submit_and_no_new_shaders, repeated_steps_take_nothing_new, varying_sizes_keep_the_pool_bounded;
    gpu: uploads_and_reads_keep_their_order, refuses_what_it_cannot_hold, starts_again_after_a_loss;
}
