"""Files that come in with a request, and files that go out as a download."""

from pathlib import PureWindowsPath

from fastapi import Response, UploadFile

from curecast.reader.reading import Upload

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def name_of(file: UploadFile) -> str:
    """A name is only ever shown, and tells the format; it is never a path."""
    return PureWindowsPath(file.filename or "").name[-200:] or "upload"


def uploaded(register: UploadFile, mixes: UploadFile | None) -> dict[str, Upload]:
    files = {"register": register} | ({"mixes": mixes} if mixes and mixes.filename else {})
    return {part: Upload(name_of(file), file.file.read()) for part, file in files.items()}


def download(content: bytes | str, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)
