//! Property values and pictures: what was sent, what is stored, and the judgement.

use super::*;

fn row(kind: &str, stored: Value) -> World {
    let properties = json!({"P": {"id": "a%3Bb", "type": kind, kind: stored}});
    let parent = json!({"type": "data_source_id", "data_source_id": id(8), "database_id": id(9)});
    let row = record(2, json!({"properties": properties, "parent": parent}));
    World::default().has("pages", row).has("pages", page(3, "Related"))
}

fn patch(properties: Value, world: &World) -> String {
    let arguments = json!({"page_id": id(2).replace('-', ""), "properties": properties});
    judge("API-patch-page", &arguments, &json!({}), None, world)
}

#[test]
fn only_notions_own_rewriting_of_a_property_is_forgiven() {
    let run = |content: &str, more: Value| with(text(content)[0].clone(), more);
    let linked = |url: &str| json!([{"text": {"content": "a", "link": {"url": url}}}]);
    let mention =
        |number, name: &str| json!([{"mention": {"user": {"id": id(number)}}, "plain_text": name}]);
    let day = |start: &str| json!({"start": start});
    let zoned = |start: &str| json!({"start": start, "time_zone": "Europe/Berlin"});
    let names = |all: &[&str]| json!(all.iter().map(|it| json!({"name": it})).collect::<Vec<_>>());
    let file = |name: &str, url: &str| json!([{"name": name, "external": {"url": url}}]);
    let defaults = json!({"annotations": {"bold": false, "color": "default"}, "href": null});
    let own_page = format!("https://app.notion.com/p/Plan-{}", id(3).replace('-', ""));
    #[rustfmt::skip]
    let table = [
        ("rich_text", json!([text("a")[0], text("b")[0]]), json!([run("ab", defaults)]), THERE),
        ("rich_text", json!([run("a", json!({"annotations": {"bold": true}}))]), text("a"), WRONG),
        ("rich_text", text("a\nb"), text("a b"), WRONG),
        ("rich_text", text("a "), text("a"), UNSURE),
        ("rich_text", text("[1, 2]"), text("[1, 2]"), THERE),
        ("rich_text", linked("https://a.test"), linked("https://a.test/"), THERE),
        ("rich_text", linked(&own_page), linked(&format!("/{}", id(3))), THERE),
        ("rich_text", linked("https://a.test/x"), linked("https://a.test/y"), WRONG),
        ("rich_text", linked("https://a.test"), text("a"), WRONG),
        ("rich_text", mention(5, "@me"), mention(5, "@Ada"), THERE),
        ("rich_text", mention(5, "@Ada"), mention(6, "@Ada"), WRONG),
        ("number", json!(1.0), json!(1), THERE),
        ("number", json!(0), json!(null), WRONG),
        ("checkbox", json!(true), json!(true), THERE),
        ("checkbox", json!(true), json!(false), WRONG),
        ("url", json!("https://a.test/ü"), json!("https://a.test/%C3%BC"), UNSURE),
        ("email", json!(null), json!("a@b.test"), WRONG),
        ("phone_number", json!("+1 555"), json!("+1 555"), THERE),
        ("date", day("2027-07-25T16:57:28.513237Z"), day("2027-07-25T16:57:00.000+00:00"), THERE),
        ("date", zoned("2027-07-25T10:00:00"), day("2027-07-25T10:00:00.000+02:00"), THERE),
        ("date", zoned("2027-07-25T10:00:00"), day("2027-07-25T10:00:00.000+00:00"), WRONG),
        ("date", day("2027-07-25T10:00:00"), day("2027-07-25T10:00:00.000+00:00"), THERE),
        ("date", day("2027-07-25T10:00:00"), day("2027-07-25T10:00:00.000+02:00"), UNSURE),
        ("date", day("2027-07-25T10:00:00Z"), day("2027-07-25"), WRONG),
        ("date", day("2027-07-25"), day("2027-07-25"), THERE),
        ("date", json!({"start": "2027-07-25", "end": "2027-07-26"}), day("2027-07-25"), WRONG),
        ("date", json!(null), day("2027-07-25"), WRONG),
        ("select", json!({"name": "Done"}), json!({"id": "x", "name": "Done"}), THERE),
        ("select", json!({"name": "done"}), json!({"id": "x", "name": "Done"}), UNSURE),
        ("select", json!({"name": "Done"}), json!(null), WRONG),
        ("status", json!({"id": "x"}), json!({"id": "y", "name": "Done"}), WRONG),
        ("multi_select", names(&["a", "b"]), names(&["b", "a"]), THERE),
        ("multi_select", names(&["a", "b"]), names(&["a"]), WRONG),
        ("multi_select", names(&["a"]), names(&["a", "b"]), WRONG),
        ("people", json!([{"id": id(5).replace('-', "")}]), json!([{"id": id(5)}]), THERE),
        ("relation", json!([{"id": id(3)}]), json!([]), WRONG),
        ("relation", json!([{"id": id(4)}]), json!([]), UNSURE),
        ("relation", json!([]), json!([]), UNSURE),
        ("files", file("robot", "https://a.test/r"), file("robot.txt", "https://a.test/r"), THERE),
        ("files", file("robot", "https://a.test/r"), json!([]), WRONG),
        ("files", json!([{"file_upload": {"id": id(7)}}]), json!([{"file": {"url": "https://a.test/r"}}]), UNSURE),
        ("place", json!({"lat": 1.5, "lon": 2}), json!({"lat": 1.5, "lon": 3}), WRONG),
        ("verification", json!({"state": "verified"}), json!({"state": "verified", "date": null}), THERE),
    ];
    for (kind, sent, stored, expected) in table {
        let found = patch(json!({"P": {kind: sent}}), &row(kind, stored.clone()));
        assert_eq!(found, expected, "{kind} {sent} {stored}");
    }
}

#[test]
fn a_property_is_found_by_name_or_id_and_in_json_strings() {
    let (world, one) = (row("number", json!(1)), json!({"number": 1}));
    for (properties, expected) in [
        (json!({"a;b": one}), THERE),
        (json!({"a%3Bb": one}), THERE),
        (json!({"Q": one}), WRONG),
        (json!({"P": one.to_string()}), THERE),
        (json!(json!(json!({"P": {"number": 2}}).to_string()).to_string()), WRONG),
        (json!("{not JSON"), UNSURE),
    ] {
        assert_eq!(patch(properties.clone(), &world), expected, "{properties}");
    }
}

#[test]
fn references_past_the_first_25_are_read() {
    let people = |count: u32| (10..10 + count).map(|it| json!({"id": id(it)})).collect::<Vec<_>>();
    for kind in ["people", "relation"] {
        for (sent, stored, expected) in [(30, 30, THERE), (25, 30, WRONG), (30, 29, WRONG)] {
            let items: Vec<_> = people(stored).iter().map(|it| json!({kind: it})).collect();
            let world = (row(kind, json!(people(25))).has("pages", page(39, "Last")))
                .at(format!("pages/{}/properties/a%3Bb", id(2)), json!(items));
            assert_eq!(
                patch(json!({"P": {kind: people(sent)}}), &world),
                expected,
                "{kind} {sent}"
            );
        }
    }
}

#[test]
fn an_empty_relation_counts_once_the_reader_sees_the_related_data_source() {
    let relation = json!({"id": "a%3Bb", "relation": {"data_source_id": id(7)}});
    let world = row("relation", json!([]))
        .has("data_sources", record(8, json!({"properties": {"P": relation}})))
        .has("data_sources", record(7, json!({})));
    assert_eq!(patch(json!({"P": {"relation": []}}), &world), THERE);
}

#[test]
fn the_hosted_servers_flat_values_are_understood() {
    let url = format!("https://www.notion.so/{}", id(3).replace('-', ""));
    let bold = json!([{"text": {"content": "a"}, "annotations": {"bold": true}}]);
    let day = json!({"start": "2027-07-25", "end": null});
    #[rustfmt::skip]
    let table = [
        ("title", json!({"P": "1. Plan [v2] a_b"}), text("1. Plan [v2] a_b"), THERE),
        ("title", json!({"P": "-5"}), text("5"), WRONG),
        ("rich_text", json!({"P": "**a**"}), bold, THERE),
        ("rich_text", json!({"P": "**a**"}), text("a"), UNSURE),
        ("rich_text", json!({"P": "[a](https://a.test/x)"}), text("a"), WRONG),
        ("rich_text", json!({"P": "a\nb"}), text("a b"), WRONG),
        ("checkbox", json!({"P": "__YES__"}), json!(true), THERE),
        ("checkbox", json!({"P": "__NO__"}), json!(true), WRONG),
        ("number", json!({"P": "2.50"}), json!(2.5), THERE),
        ("number", json!({"P": null}), json!(2), UNSURE),
        ("url", json!({"userDefined:P": "https://a.test/"}), json!("https://a.test/"), THERE),
        ("status", json!({"P": "Done"}), json!({"name": "Open"}), WRONG),
        ("multi_select", json!({"P": r#"["a", "b"]"#}), json!([{"name": "b"}, {"name": "a"}]), THERE),
        ("relation", json!({"P": url}), json!([{"id": id(3)}]), THERE),
        ("people", json!({"P": "Ada"}), json!([]), UNSURE),
        ("date", json!({"date:P:start": "2027-07-25", "date:P:is_datetime": 0}), day.clone(), THERE),
        ("date", json!({"date:P:start": "2027-07-25T10:00:00Z", "date:P:is_datetime": 1}), day.clone(), "other value_mismatch ?comparison_inconclusive"),
        ("date", json!({"date:P:end": "2027-07-26"}), day.clone(), WRONG),
        ("date", json!({"Q": "x"}), day, UNSURE),
        ("place", json!({"place:P:latitude": 1.5, "place:P:name": "Hut"}), json!({"lat": 1.5, "name": "Hut"}), THERE),
    ];
    for (kind, properties, stored, expected) in table {
        let plain = json!({"page_id": id(2), "command": "update_properties", "properties": properties, "content_updates": []});
        for arguments in [json!({"data": plain.to_string()}), plain] {
            let found = judge(
                "notion-update-page",
                &arguments,
                &json!({}),
                None,
                &row(kind, stored.clone()),
            );
            assert_eq!(found, expected, "{arguments}");
        }
    }
}

#[test]
fn icons_and_covers_are_compared() {
    let external = |url: &str| json!({"type": "external", "external": {"url": url}});
    let built_in = json!({"type": "icon", "icon": {"name": "snake", "color": "purple"}});
    let hosted = json!({"type": "file", "file": {"url": "https://a.test/a?X-Amz-Signature=1"}});
    #[rustfmt::skip]
    let table = [
        ("icon", json!({"emoji": "❤"}), json!({"type": "emoji", "emoji": "❤️"}), THERE),
        ("icon", json!("🚀"), json!({"emoji": "🐢"}), WRONG),
        ("icon", json!({"emoji": "🚀"}), built_in.clone(), WRONG),
        ("icon", external("https://www.notion.so/icons/snake_purple.svg"), built_in.clone(), THERE),
        ("icon", external("https://www.notion.so/icons/snake_red.svg"), built_in, WRONG),
        ("icon", json!(null), json!({"emoji": "🐢"}), WRONG),
        ("cover", external("https://a.test/a"), json!(null), WRONG),
        ("cover", external("https://a.test/a"), hosted.clone(), UNSURE),
        ("cover", json!({"file": {"url": "https://a.test/a?X-Amz-Signature=2"}}), hosted, THERE),
    ];
    for (key, sent, stored, expected) in table {
        let world = World::default().has("pages", record(2, json!({key: stored})));
        let arguments = json!({"page_id": id(2), key: sent});
        assert_eq!(
            judge("API-patch-page", &arguments, &json!({}), None, &world),
            expected,
            "{arguments}"
        );
    }
}
