package azure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/internal/remote"
	"github.com/bargehq/barge/internal/sleep"
)

const retryDelay = 200 * time.Millisecond

type bucket struct {
	client *container.Client
}

func (b bucket) Put(ctx context.Context, name string, data []byte, writer string) error {
	options := &blockblob.UploadOptions{}
	if writer != "" {
		options.Metadata = map[string]*string{remote.WriterKey: &writer}
		options.AccessConditions = when(blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)})
	}
	_, err := b.client.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), options)
	return translate(err)
}

func (b bucket) Upload(ctx context.Context, name string, r io.Reader) error {
	_, err := b.client.NewBlockBlobClient(name).UploadStream(ctx, r, &blockblob.UploadStreamOptions{BlockSize: remote.PartSize, Concurrency: 1})
	return translate(err)
}

// Copy waits for a copy that the server finishes in the background, which
// within one account is rare.
func (b bucket) Copy(ctx context.Context, name, from string) error {
	target := b.client.NewBlobClient(name)
	started, err := target.StartCopyFromURL(ctx, b.client.NewBlobClient(from).URL(), nil)
	status := value(started.CopyStatus)
	for err == nil && status == blob.CopyStatusTypePending {
		if err := sleep.For(ctx, retryDelay); err != nil {
			return err
		}
		var properties blob.GetPropertiesResponse
		properties, err = target.GetProperties(ctx, nil)
		status = value(properties.CopyStatus)
	}
	if err == nil && status != blob.CopyStatusTypeSuccess {
		return fmt.Errorf("the server's copy ended as %q", status)
	}
	return translate(err)
}

func (b bucket) Open(ctx context.Context, name string, span blobstore.Span) (io.ReadCloser, string, error) {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: span.Offset, Count: span.Length}}
	if span.Version != "" {
		options.AccessConditions = when(blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + span.Version + `"`))})
	}
	answer, err := b.client.NewBlobClient(name).DownloadStream(ctx, options)
	if err == nil && isDirectory(answer.Metadata) {
		return nil, "", errors.Join(&remote.StatusError{Status: http.StatusNotFound}, answer.Body.Close())
	}
	return answer.Body, versionOf(answer.ETag), translate(err)
}

func (b bucket) Stat(ctx context.Context, name string) (blobstore.Object, string, error) {
	p, err := b.client.NewBlobClient(name).GetProperties(ctx, nil)
	if isDirectory(p.Metadata) {
		err = &remote.StatusError{Status: http.StatusNotFound}
	}
	return describe(name, p.ContentLength, p.LastModified, p.ETag), metadata(p.Metadata, remote.WriterKey), translate(err)
}

func when(conditions blob.ModifiedAccessConditions) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &conditions}
}

func describe(name string, size *int64, modified *time.Time, etag *azcore.ETag) blobstore.Object {
	return blobstore.Object{Key: name, Size: value(size), Modified: value(modified), Version: versionOf(etag)}
}

// versionOf allows for an ETag being quoted in a header, but not in a listing.
func versionOf(etag *azcore.ETag) string { return strings.Trim(string(value(etag)), `"`) }

func metadata(all map[string]*string, key string) string {
	for k, v := range all {
		if strings.EqualFold(k, key) {
			return value(v)
		}
	}
	return ""
}

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

// translate keeps only the code of an answer, as its text repeats the request.
func translate(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return &remote.StatusError{Status: answer.StatusCode, Message: answer.ErrorCode, NoBucket: bloberror.HasCode(err, bloberror.ContainerNotFound)}
	}
	if login, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && login.RawResponse != nil {
		return remote.LoginError(login.RawResponse.StatusCode, "Microsoft Entra ID gave no token")
	}
	return err
}
