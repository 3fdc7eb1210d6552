//! Prints the op declarations as JSON, from which the build writes the TypeScript functions and the API reference.

use serde_json::json;

fn main() {
    let declarations = gradlens::registry::declarations().map(|declaration| {
        let reference = (declaration.reference)();
        let params = declaration.params.iter().zip(reference.params).map(|((name, passing), (ty, default))| {
            json!({ "name": name, "passing": format!("{passing:?}"), "type": ty, "default": default })
        });
        json!({
            "name": declaration.name,
            "module": reference.module,
            "doc": reference.doc,
            "exposure": format!("{:?}", reference.exposure),
            "isMethod": reference.is_method,
            "params": params.collect::<Vec<_>>(),
            "returns": reference.returns,
        })
    });
    println!("{:#}", serde_json::Value::from_iter(declarations));
}
