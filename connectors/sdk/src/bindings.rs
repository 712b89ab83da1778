//! Generated from the WIT. Public only because the export macros refer to it.

pub mod connector {
    wit_bindgen::generate!({
        path: "wit",
        world: "connector",
        additional_derives: [PartialEq],
        generate_unused_types: true,
        pub_export_macro: true,
        export_macro_name: "export_connector",
        default_bindings_module: "attestor_sdk::bindings::connector",
    });
}

pub mod check {
    wit_bindgen::generate!({
        path: "wit",
        world: "check",
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_check",
        default_bindings_module: "attestor_sdk::bindings::check",
        with: {
            "attestor:api/log@0.1.0": crate::bindings::connector::attestor::api::log,
            "attestor:api/types@0.1.0": crate::bindings::connector::attestor::api::types,
        },
    });
}
