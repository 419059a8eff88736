"""XMP packets. One that needs no change keeps its bytes."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from xml.dom import minidom

from inpaint_gui.files.metadata import contents
from inpaint_gui.files.metadata.hiding import may_hold_picture

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NOTE = "http://ns.adobe.com/xmp/note/"
# Each is matched against a property's namespace and name, joined.
PICTURES = {
    "the XMP thumbnail": re.compile(r"/xap/1\.0/(Thumbnails|PageInfo|g/img/)"),
    contents.EMBEDDED_MEDIA: re.compile(r"ns\.google\.com/photos/(1\.0/(depthmap|image|audio|focus)|dd)/"),
    "the text of layers": re.compile(r"/photoshop/1\.0/TextLayers"),
}
REFERENCES = re.compile(  # to parts that no export has
    r"ns\.google\.com/photos/1\.0/(container/|camera/(MotionPhoto|MicroVideo|.*[Mm]akernote))"
    r"|hdr-gain-map|HDRGainMap|pixeldatainfo|HasExtendedXMP"
)
LOCATION = re.compile(r"(?i)gps|latitude|longitude|altitude|location|(/|^)(City|State|Country|CountryCode)$")
COLOUR_NAMES = re.compile(r"/photoshop/1\.0/(ICCProfile|ColorMode)|/exif/1\.0/ColorSpace")
CREDITS = re.compile(r"(?i)creator|rights|artist|copyright|credit|owner")
GAIN_MAP_NAMESPACE = "http://ns.adobe.com/hdr-gain-map/1.0/"
GAIN_MAP_PROPERTIES = re.compile(r"hdr-gain-map|HDRGainMap|HDRToneMap|pixeldatainfo")
EMPTY_PACKET = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'.encode()
# The primary image's part of the Ultra HDR format.
GAIN_MAP_DECLARATION = f"""<rdf:Description xmlns:rdf="{RDF}" xmlns:hdrgm="{GAIN_MAP_NAMESPACE}"
 xmlns:Container="http://ns.google.com/photos/1.0/container/"
 xmlns:Item="http://ns.google.com/photos/1.0/container/item/" rdf:about="" hdrgm:Version="1.0">
<Container:Directory><rdf:Seq>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>
<rdf:li rdf:parseType="Resource">
<Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg" Item:Length="{{byte_count}}"/>
</rdf:li>
</rdf:Seq></Container:Directory></rdf:Description>"""

Property = Any  # an element or an attribute


def read(packets: Sequence[bytes], dropped: list[str]) -> bytes:
    """A file's packets as one, less what could show a picture. What is left out is named in `dropped`."""
    if not packets:
        return b""
    document, *others = map(parse_packet, packets)
    for other in others:
        for description in list(_root(other).childNodes):
            _root(document).appendChild(_with_namespaces(description, document))

    def hides(part: Property) -> bool:
        names = [name for name, pattern in PICTURES.items() if pattern.search(_name(part))]
        if not names and may_hold_picture(get_value(part).encode()):
            names = ["a picture in XMP"]
        dropped.extend(names)
        return bool(names or REFERENCES.search(_name(part)))

    changed = _remove(document, hides) or others or may_hold_picture(packets[0])
    return serialize_packet(document) if changed else packets[0]


def upright(packet: bytes) -> bytes:
    return _without(packet, lambda part: _name(part).endswith("/tiff/1.0/Orientation") and get_value(part) != "1")


def without_location(packet: bytes) -> bytes:
    return _without(packet, lambda part: bool(LOCATION.search(_name(part))))


def has_location(packet: bytes) -> bool:
    parts = iterate_properties(parse_packet(packet)) if packet else ()
    return any(LOCATION.search(_name(part)) and part.localName != "GPSVersionID" for part in parts)


def remove_mentions(packet: bytes, pattern: re.Pattern[str]) -> bytes:
    """Remove each value that matches `pattern`, except in the credits. A structure in a list is removed whole."""
    document = parse_packet(packet)
    for top_property in _top_properties(document):
        if CREDITS.search(top_property.localName or ""):
            continue
        for part in [top_property, *iterate_properties(top_property)]:
            if pattern.search(get_value(part)):
                _detach_list_item(part, top_property)
    return serialize_packet(document)


def extract_gain_map_properties(packet: bytes) -> bytes:
    """Return a gain map's own packet with only the properties that say how to apply the map."""
    document = parse_packet(packet)
    for part in _top_properties(document):
        if not GAIN_MAP_PROPERTIES.search(_name(part)):
            detach_property(part)
    _remove(document, lambda part: may_hold_picture(get_value(part).encode()))
    return serialize_packet(document)


def declare_gain_map(packet: bytes, byte_count: int) -> bytes:
    """Return `packet`, which may be empty, with the Ultra HDR properties for a gain map of `byte_count` bytes."""
    document = parse_packet(packet or EMPTY_PACKET)
    declaration = parse_packet(GAIN_MAP_DECLARATION.format(byte_count=byte_count).encode()).documentElement
    _root(document).insertBefore(document.importNode(declaration, True), _root(document).firstChild)
    return serialize_packet(document)


def without_colour_names(packet: bytes) -> bytes:
    return _without(packet, lambda part: bool(COLOUR_NAMES.search(_name(part))))


def split(packet: bytes, most_bytes: int, digest: Callable[[bytes], str]) -> tuple[bytes, bytes]:
    """A packet that fits, with the small properties, and an extension with the rest, which it names by its digest."""
    if len(packet) <= most_bytes:
        return packet, b""
    main, extension = parse_packet(packet), parse_packet(packet)
    pairs = zip(_top_properties(main), _top_properties(extension), strict=True)
    for kept, moved in sorted(pairs, key=lambda pair: -_size(pair[0])):
        is_movable = not REFERENCES.search(_name(kept))  # HDR decoders read the main packet alone
        detach_property(kept if is_movable and len(serialize_packet(main)) > most_bytes - 256 else moved)
    extended = bytes(extension.documentElement.toxml("utf-8"))
    description = _root(main).appendChild(main.createElement("rdf:Description"))
    for name, value in (("rdf:about", ""), ("xmlns:xmpNote", NOTE), ("xmpNote:HasExtendedXMP", digest(extended))):
        description.setAttribute(name, value)
    return serialize_packet(main), extended


def parse_packet(packet: bytes) -> Any:
    if b"<!DOCTYPE" in packet:
        raise ValueError("XMP has no document type")
    return minidom.parseString(packet.strip(b"\0 \r\n"))


def _root(document: Any) -> Any:
    return document.getElementsByTagNameNS(RDF, "RDF")[0]


def serialize_packet(document: Any) -> bytes:
    body = document.documentElement.toxml()
    return f'<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n{body}\n<?xpacket end="w"?>'.encode()


def _with_namespaces(node: Any, document: Any) -> Any:
    """A copy for another document, with the declarations that it had from its parents."""
    copy, parent = document.importNode(node, True), node.parentNode
    while copy.attributes is not None and parent.attributes is not None:
        for name, value in parent.attributes.items():
            if name.startswith("xmlns:") and not copy.hasAttribute(name):
                copy.setAttribute(name, value)
        parent = parent.parentNode
    return copy


def _without(packet: bytes, unwanted: Callable[[Property], bool]) -> bytes:
    return serialize_packet(document) if packet and _remove(document := parse_packet(packet), unwanted) else packet


def _remove(node: Any, unwanted: Callable[[Property], bool]) -> bool:
    """Returns whether any was found."""
    found = False
    for part in list(iterate_children(node)):
        if part.nodeType == part.COMMENT_NODE or unwanted(part):
            detach_property(part)
            found = True
        elif part.nodeType == part.ELEMENT_NODE:
            found |= _remove(part, unwanted)
    return found


def iterate_children(node: Any) -> Iterator[Property]:
    yield from (part for part in (node.attributes or {}).values() if not part.name.startswith("xmlns"))
    yield from (part for part in node.childNodes if part.nodeType in (part.ELEMENT_NODE, part.COMMENT_NODE))


def iterate_properties(node: Any) -> Iterator[Property]:
    """Yield all attributes and elements below `node`."""
    for part in iterate_children(node) if node.nodeType in (node.ELEMENT_NODE, node.DOCUMENT_NODE) else ():
        if part.nodeType != part.COMMENT_NODE:
            yield part
            yield from iterate_properties(part)


def _detach_list_item(part: Property, top_property: Property) -> None:
    """Detach the outermost list item around `part`, or else `part`. Do nothing if that is detached already."""
    target = node = part
    while node is not top_property:
        node = node.ownerElement if node.nodeType == node.ATTRIBUTE_NODE else node.parentNode
        if node is None:
            return
        if node.localName == "li":
            target = node
    detach_property(target)


def _top_properties(document: Any) -> list[Property]:
    return [
        part
        for description in iterate_children(_root(document))
        for part in iterate_children(description)
        if part.namespaceURI != RDF
    ]


def detach_property(part: Property) -> None:
    if part.nodeType == part.ATTRIBUTE_NODE:
        part.ownerElement.removeAttributeNode(part)
    else:
        part.parentNode.removeChild(part)


def _name(part: Property) -> str:
    return f"{part.namespaceURI or ''}{part.localName}"


def get_value(part: Property) -> str:
    return "".join(child.nodeValue or "" for child in part.childNodes).strip()


def set_value(part: Property, text: str) -> None:
    if part.nodeType == part.ATTRIBUTE_NODE:
        part.value = text
    else:
        part.childNodes[:] = []
        part.appendChild(part.ownerDocument.createTextNode(text))


def _size(part: Property) -> int:
    return len(part.value if part.nodeType == part.ATTRIBUTE_NODE else part.toxml())
