//! Every primitive kernel against a plain twin, on seeded random shapes, layouts and values, on every device.

mod convolution;
mod functions;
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

/// Makes a test on each device from each case, an `async fn(&mut Rig)`.
macro_rules! cases {
    ($($module:ident: $($case:ident),+;)+) => {
        cases!(@on cpu, Cpu, $($($module::$case)+)+);
    };
    (@on $name:ident, $device:ident, $($module:ident::$case:ident)+) => {
        mod $name {
            use gradlens::layout::Device;

            use crate::support::Rig;
            $(
                #[cfg_attr(target_arch = "wasm32", wasm_bindgen_test::wasm_bindgen_test)]
                #[cfg_attr(not(target_arch = "wasm32"), pollster::test)]
                async fn $case() {
                    crate::$module::$case(&mut Rig::new(Device::$device).await).await;
                }
            )+
        }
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
